"""The ops of object detectors: anchors, proposals, pooling over regions and NMS."""
