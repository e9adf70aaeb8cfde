"""Any PyTorch module as a method, and the field's skeleton networks.

`modules` and `training` need only PyTorch and NumPy, and also run on Python 3.12, so that they can
be copied to a GPU machine on their own. The hooks are in `plugin`, which does not import PyTorch.
"""
