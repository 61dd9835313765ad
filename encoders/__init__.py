"""From pixels to the decoder's prompt: the backbones, the projection and the finding head."""
