"""KV caches, and the pasts that models keep in them."""
