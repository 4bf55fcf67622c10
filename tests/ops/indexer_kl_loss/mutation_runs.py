"""The cases that reach the synchronisation of the indexer's loss: each with a chip and a number of cube cores."""

from ops.indexer_kl_loss.cases import Case


class InFixedOrder(Case):
    def check(self):
        self.check_gradients(deterministic=True)


INDEXER_LOSS_RUNS = [
    ("ascend910b", Case([(5, 300), (2, 0)], k=270, width=16, sinks=True), 1),
    ("ascend910b", Case([(7, 800)], k=None, width=16, index_heads=43, selections=2, knows_softmax=True), 1),
    ("ascend910b", Case([(3, 40)], k=1800, width=16), 2),
    ("ascend950", InFixedOrder([(7, 30)], k=9, width=16), 2),
]
