"""Where data enters, leaves or is made: inputs, constants, generators and state."""
