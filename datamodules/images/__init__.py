"""Files to pixels, with what is known of their compression."""
