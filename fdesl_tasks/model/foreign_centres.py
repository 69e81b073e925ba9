"""What another tool's ONNX classifier shows of the readings that it was trained on."""

import numpy as np
from onnx import NodeProto, helper

from fdesl_tasks.model.foreign import ForeignModel

_KEEPS_READINGS = ("Cast", "Identity", "Imputer")


def centres(model: ForeignModel) -> dict[int, float]:
    """A usual reading of each column that a scaler, a tree or a support vector machine reads as it is."""
    starts = np.cumsum([0, *(each.width for each in model.inputs)]).tolist()
    spans = {each.value: (start, each.width) for each, start in zip(model.inputs, starts, strict=False)}
    found: dict[int, float] = {}
    for node in model.proto.graph.node:
        if node.input and (span := spans.get(node.input[0])):
            if node.op_type in _KEEPS_READINGS:
                spans[node.output[0]] = span
            else:
                found |= {span[0] + place: value for place, value in _shown_by(node, span[1]).items()}
    return found


def _shown_by(node: NodeProto, width: int) -> dict[int, float]:
    given = {each.name: np.array(helper.get_attribute_value(each)) for each in node.attribute}
    if node.op_type == "Scaler" and given.get("offset", np.zeros(1)).any():
        return dict(enumerate(given["offset"].tolist()))
    if "support_vectors" in given:
        return dict(enumerate(np.median(given["support_vectors"].reshape(-1, width), axis=0).tolist()))
    if "nodes_values" not in given:
        return {}
    is_split = (given["nodes_modes"] != b"LEAF") & np.isfinite(given["nodes_values"])
    columns, limits = given["nodes_featureids"][is_split], given["nodes_values"][is_split]
    return {int(column): float(np.median(limits[columns == column])) for column in np.unique(columns)}
