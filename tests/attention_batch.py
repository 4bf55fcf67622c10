"""The lengths, pages and picks of an attention call."""

from functools import partial

import torch

from batches import Pages, lengths_of, pack


class Batch:
    """`as_queries` and `as_keys` lay out a list with each request's rows. `arguments` describe the result."""

    def __init__(self, lengths, layouts, page_size, spare_rows, generator):
        self.query_lengths, self.key_lengths = (list(each) for each in zip(*lengths, strict=True))
        query_layout, key_layout = layouts
        self.arguments = {
            "actual_seq_lengths_query": lengths_of(self.query_lengths, query_layout),
            "actual_seq_lengths_kv": lengths_of(self.key_lengths, key_layout),
            "layout_query": query_layout,
            "layout_kv": key_layout,
        }
        self.as_queries = partial(pack, layout=query_layout, spare_rows=spare_rows)
        self.as_keys = partial(pack, layout=key_layout, spare_rows=spare_rows)
        if key_layout == "PA_BSND":
            pages = Pages(self.key_lengths, page_size, generator)
            self.as_keys, self.arguments["block_table"] = pages.cache, pages.table

    def picks(self, key_heads, k, generator, block_size=1):
        """Distinct entries in any order, with -1 anywhere among them."""
        requests = []
        for rows, keys in zip(self.query_lengths, self.key_lengths, strict=True):
            blocks = -(-keys // block_size)
            picks = torch.rand(rows, key_heads, max(blocks + blocks // 8, k), generator=generator).argsort()
            requests.append(picks.masked_fill(picks >= blocks, -1)[..., :k].int())
        return self.as_queries(requests)
