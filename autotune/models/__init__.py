"""From a checkpoint's config.json to the matmuls that it runs."""
