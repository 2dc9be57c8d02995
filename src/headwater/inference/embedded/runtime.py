"""How every embedded model is run."""

import onnxruntime


def open_session(model: str | bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # The other cores are for readers and the model server.
    options.intra_op_num_threads = 1
    # Texts differ in length, so memory that is set aside for one is seldom of use to the next.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
