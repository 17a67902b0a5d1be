"""One adapter per pretrained model: fetch, convert, cache, run."""
