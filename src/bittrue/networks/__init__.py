"""The network compiler: from an ONNX file to integer layers, and from those to hardware."""
