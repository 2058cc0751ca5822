"""Drawing a datasheet's figures."""
