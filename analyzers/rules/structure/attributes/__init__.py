"""Rules on the attributes and the runtime information of IR layers."""
