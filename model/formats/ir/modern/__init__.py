"""IR v10 and v11, read as OpenVINO reads them."""
