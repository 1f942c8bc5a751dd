"""Well-known networks as ONNX models in memory, with seeded weights. None is trained."""
