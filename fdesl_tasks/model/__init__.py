"""ONNX export and the scoring runtime. Nothing here imports torch."""
