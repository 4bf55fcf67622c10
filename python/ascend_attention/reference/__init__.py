"""Each operator again in plain PyTorch: the specification, and the tests' oracle. It is slow and checks nothing."""

from ascend_attention.reference.indexer import indexer_scores, lightning_indexer

__all__ = ["indexer_scores", "lightning_indexer"]
