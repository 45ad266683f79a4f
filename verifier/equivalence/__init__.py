"""`verify`: are two models the same on a domain?"""
