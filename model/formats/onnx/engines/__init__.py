"""What ONNX Runtime and OpenVINO take, as measured. Neither is imported here."""
