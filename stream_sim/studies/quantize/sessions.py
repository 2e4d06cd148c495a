"""Runs a model in ONNX Runtime."""

from collections.abc import Iterable

import numpy as np
import onnx
import onnxruntime

from stream_sim.studies.quantize.samples import Sample
from stream_sim.support.errors import InputError

_FATAL_ONLY = 4  # its errors come as exceptions too


class Session:
    """With `taps`, those inner values can be fetched too, and the graph runs as it is written. Without, it runs as in
    any user's session, where ONNX Runtime fuses what it can.
    """

    def __init__(
        self, model: onnx.ModelProto, label: str, taps: Iterable[str] | None = None, way_out: str = "give --mode 0"
    ) -> None:
        self._label, self.outputs = label, [info.name for info in model.graph.output]
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # two sessions take turns
        further = onnx.ModelProto()
        if taps is not None:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            further.graph.output.extend(onnx.ValueInfoProto(name=n) for n in sorted(set(taps) - set(self.outputs)))
        try:  # messages that follow each other are merged, so no copy of the model is made
            content = model.SerializeToString() + further.SerializeToString()
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors have no other class in common
            raise self._refusal(error, f"Export it with standard operators, or {way_out}.") from None

    def run(self, sample: Sample, names: Iterable[str]) -> dict[str, np.ndarray]:
        wanted = list(dict.fromkeys(names))
        try:
            return dict(zip(wanted, self._session.run(wanted, sample), strict=True)) if wanted else {}
        except Exception as error:
            raise self._refusal(error, "Check the values and shapes of the data.") from None

    def _refusal(self, error: Exception, cure: str) -> InputError:
        reason = " ".join(str(error).split(" : ")[-1].split()).rstrip(".")
        return InputError(f"{self._label}: ONNX Runtime cannot run it: {reason}. {cure}")
