"""File readers that the dataset loaders share."""
