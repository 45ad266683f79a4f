"""ONNX models, as onnxruntime runs them."""
