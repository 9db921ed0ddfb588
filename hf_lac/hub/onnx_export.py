"""The torch model as one ONNX graph, from code points to labels."""

import copy
import json
from pathlib import Path

import torch
from torch import Tensor, nn

from ..core.characters import build_id_table
from ..model.modeling_lac import LacModel, split_auxiliary_probabilities
from ..model.tokenization_lac import LacTokenizer


class _Tagger(nn.Module):
    def __init__(self, model: LacModel, tokenizer: LacTokenizer) -> None:
        super().__init__()
        self.model = model
        self.id_table: Tensor
        self.register_buffer("id_table", torch.from_numpy(build_id_table(tokenizer.get_vocab())).long())

    def forward(self, code_points: Tensor, lengths: Tensor) -> dict[str, Tensor]:
        """(batch, time) and (batch,) -> the graph's outputs by name. Padding gets the label -1 and zeros elsewhere."""
        input_ids = self.id_table[code_points.T.long().clamp(0, len(self.id_table) - 1)]
        mask = torch.arange(input_ids.shape[0])[:, None] < lengths
        emissions, auxiliary = self.model.compute_emissions(input_ids, mask)
        labels, scores, _ = self.model.decode(emissions, mask)
        outputs = {"labels": torch.where(mask, labels, -1).T.int(), "scores": torch.where(mask, scores, 0.0).T}
        if auxiliary is not None:
            outputs |= split_auxiliary_probabilities((auxiliary * mask[..., None]).transpose(0, 1))
        return outputs


def export_onnx(model: LacModel, tokenizer: LacTokenizer, path: Path) -> None:
    tagger = _Tagger(copy.deepcopy(model).float(), tokenizer).eval()  # ONNX Runtime has few bfloat16 kernels
    example = torch.ones(3, 5, dtype=torch.int32), torch.tensor([5, 4, 1], dtype=torch.int32)
    with torch.no_grad():
        program = torch.onnx.export(
            tagger,
            example,
            output_names=list(tagger(*example)),
            dynamic_shapes=({0: "batch", 1: "time"}, {0: "batch"}),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    program.model.metadata_props["labels"] = json.dumps(list(model.config.id2label.values()), ensure_ascii=False)
    program.save(path, external_data=False)
