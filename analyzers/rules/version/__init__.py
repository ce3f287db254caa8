"""Rules on what a release of OpenVINO cannot load."""
