"""Records a PyTorch module, to be the reference of a comparison. Nothing here imports PyTorch."""
