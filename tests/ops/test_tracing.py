"""What every operator must have on the CPU: inference that agrees with its fake, compile, export and autograd."""

import io

import pytest
import torch
from torch._inductor.utils import run_and_get_code
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.export import Dim
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._pytree import tree_map_only

import ascend_attention as aa
from ascend_attention._torch.registration import OPERATORS
from ascend_attention.runtime import package
from support.operator_samples import (
    LARGE,
    SAMPLES,
    SMALL,
    Caller,
    as_list,
    assert_runs_as_eager,
    function_of,
    reach,
    start_compiling_afresh,
    tensors_of,
)

each_sample = pytest.mark.parametrize("sample", SAMPLES)
each_writing_sample = pytest.mark.parametrize("sample", [each for each in SAMPLES if reach(each).registered.in_place])


@pytest.fixture(autouse=True)
def fresh_compiler():
    with start_compiling_afresh():
        yield


def test_every_op_def_has_a_torch_operator_and_a_sample():
    reached = {name for each in OPERATORS.values() for name in (each.cann_type, each.operator.kernel_name)}
    assert reached == set(package.library().definitions)
    assert {reach(sample).name for sample in SAMPLES} == set(OPERATORS)
    defined = {name for name in torch._C._dispatch_get_all_op_names() if name.startswith("ascend_attention::")}
    assert {name.partition("::")[2].partition(".")[0] for name in defined} == {each.split("/")[0] for each in SAMPLES}


@each_sample
def test_the_schema_writes_what_the_op_def_overwrites(sample):
    reached = reach(sample)
    definition, written = reached.definition, reached.registered.operator.written
    assert set(reached.registered.paged(reached.given)) <= {each.name for each in definition.inputs}
    declared = [each.name for each in reached.registered.overload._schema.arguments if each.is_write]
    assert declared == [definition.inputs[slot].name for slot in written]


def inferred(reached, shapes):
    """What the C++ inference gives for the torch operator's results, had the inputs these shapes."""
    inputs = [
        None if each is None else (shape, torch.int32 if parameter.takes_only_int32 else each.dtype)
        for parameter, each, shape in zip(reached.definition.inputs, reached.inputs, shapes, strict=True)
    ]
    outputs = reached.registered.operator.infer(inputs, reached.attributes)
    for output, slot in zip(outputs, reached.definition.overwritten, strict=True):
        assert slot is None or output == (tuple(inputs[slot][0]), inputs[slot][1])
    return [output for output, slot in zip(outputs, reached.definition.overwritten, strict=True) if slot is None]


def faked(reached, shape_env=None):
    with FakeTensorMode(shape_env=shape_env) as mode:
        arguments, named = tree_map_only(torch.Tensor, mode.from_tensor, (reached.arguments, reached.named))
        return as_list(reached.registered.overload(*arguments, **named))


def shapes_of(reached):
    return [() if each is None else tuple(each.shape) for each in reached.inputs]


def unknown_where_different(shape, other):
    return tuple(size if size == other_size else -1 for size, other_size in zip(shape, other, strict=True))


@each_sample
def test_inference_agrees_with_the_fake_and_the_kernel(sample):
    reached = reach(sample)
    expected = [(tuple(each.shape), each.dtype) for each in as_list(reached.results)]
    assert [(tuple(each.shape), each.dtype) for each in faked(reached)] == expected
    assert inferred(reached, shapes_of(reached)) == expected


@each_sample
def test_inference_agrees_with_the_fake_on_sizes_that_vary(sample):
    small, large = reach(sample), reach(sample, LARGE)
    expected = [
        (unknown_where_different(one.shape, other.shape), one.dtype)
        for one, other in zip(faked(small), faked(large), strict=True)
    ]
    assert inferred(small, list(map(unknown_where_different, shapes_of(small), shapes_of(large)))) == expected


@each_sample
def test_inference_agrees_with_the_fake_when_nothing_is_known(sample):
    reached = reach(sample)
    expected = [
        (tuple(-1 if isinstance(size, torch.SymInt) else size for size in each.shape), each.dtype)
        for each in faked(reached, ShapeEnv())
    ]
    # torch takes the sizes 0 and 1 as fixed.
    assert inferred(reached, [[-1 if size > 1 else size for size in shape] for shape in shapes_of(reached)]) == expected
    rankless = inferred(reached, [[-2]] * len(shapes_of(reached)))
    for (shape, dtype), (wanted, wanted_dtype) in zip(rankless, expected, strict=True):
        assert dtype == wanted_dtype
        assert shape == (-2,) or unknown_where_different(wanted, shape) == shape


@each_sample
def test_one_compiled_graph_serves_other_sizes(sample):
    compiled = torch.compile(Caller(sample), fullgraph=True, dynamic=True, backend="aot_eager")
    assert_runs_as_eager(sample, SMALL, compiled)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_runs_as_eager(sample, LARGE, compiled)


@each_sample
def test_an_exported_program_serves_other_sizes(sample):
    tensors = tensors_of(SAMPLES[sample](SMALL))
    dynamic = {name: [Dim.AUTO] * each.dim() for name, each in tensors.items()}
    file = io.BytesIO()
    torch.export.save(torch.export.export(Caller(sample), (tensors,), dynamic_shapes=(dynamic,)), file)
    file.seek(0)
    loaded = torch.export.load(file).module()
    for size in (SMALL, LARGE):
        assert_runs_as_eager(sample, size, loaded)


@each_sample
@pytest.mark.parametrize("compiled", [False, True])
def test_a_gradient_is_given_or_refused_by_name(sample, compiled):
    reached = reach(sample)
    tensors = tensors_of(SAMPLES[sample](SMALL))
    leaves = {
        name: each.requires_grad_()
        for name, each in tensors.items()
        if each.is_floating_point() and name not in reached.registered.in_place
    }
    caller = Caller(sample)
    run = torch.compile(caller, fullgraph=True, backend="aot_eager") if compiled else caller
    written = [*run(tensors), *(tensors[name] for name in reached.registered.in_place if name in tensors)]
    results = [each for each in written if each.is_floating_point() and each.numel() > 0]
    backward = reached.registered.backward
    obstacle = None if backward is None else backward.refuses(reached.given)
    offsets = (
        [written[index] for index in backward.constants if index < len(written)] if backward and not obstacle else []
    )
    assert all(each.requires_grad == (bool(leaves) and all(each is not fixed for fixed in offsets)) for each in results)
    if not (leaves and results):
        return
    loss = sum(each.float().sum() for each in results)
    if backward is not None and obstacle is None:
        loss.backward()
        # To the indexer's loss, attention is a constant.
        constants = ("query", "key", "query_rope", "key_rope") if reached.name == "indexer_kl_loss" else ()
        assert all(each.grad is not None for name, each in leaves.items() if name not in constants)
    else:
        refused = function_of(sample).__name__ + ("" if obstacle is None else f" with {obstacle}")
        with pytest.raises(RuntimeError, match=f"{refused} has no backward pass"):
            loss.backward()


@each_sample
def test_a_tangent_is_refused_and_not_dropped(sample):
    inputs = SAMPLES[sample](SMALL)
    floats = {name: each for name, each in tensors_of(inputs).items() if each.is_floating_point() and each.ndim > 0}
    with forward_ad.dual_level():
        function_of(sample)(**inputs)
        for name, tensor in floats.items():
            dual = forward_ad.make_dual(tensor, torch.ones_like(tensor))
            with pytest.raises(RuntimeError, match=f"{function_of(sample).__name__} has no forward-mode derivative"):
                function_of(sample)(**inputs | {name: dual})


@each_writing_sample
def test_a_write_advances_the_version_of_what_is_written_only(sample):
    inputs = SAMPLES[sample](SMALL)
    before = {name: each._version for name, each in tensors_of(inputs).items()}
    function_of(sample)(**inputs)
    advanced = {name for name, version in before.items() if inputs[name]._version > version}
    assert advanced == set(reach(sample).registered.in_place) & set(inputs)


@each_writing_sample
def test_the_default_backend_writes_in_place(sample):
    compiled = torch.compile(Caller(sample), fullgraph=True, dynamic=True)
    _, (code,) = run_and_get_code(assert_runs_as_eager, sample, SMALL, compiled)
    assert str(reach(sample).registered.overload) in code
    assert "cpp_fused" not in code  # The kernel of a copy.


def test_a_function_with_lists_and_numbers_compiles():
    def pick(query, key, count):
        lengths = {"actual_seq_lengths_query": [1, 2], "actual_seq_lengths_key": [key.shape[1], 3]}
        return aa.lightning_indexer(query, key, query[..., 0], sparse_count=count, **lengths).sparse_indices

    compiled = torch.compile(pick, fullgraph=True, dynamic=True, backend="aot_eager")
    for keys, count, stance in ((40, 5, "default"), (50, 7, "fail_on_recompile")):
        query, key = torch.randn(2, 3, 4, 16).half(), torch.randn(2, keys, 1, 16).half()
        with torch.compiler.set_stance(stance):
            assert torch.equal(compiled(query, key, count), pick(query, key, count))
