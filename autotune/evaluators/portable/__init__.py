"""What the evaluators and a kit's runner share. A kit holds a copy of this package.

So it imports only the standard library and, by relative imports, itself, and it runs on Python 3.8.
"""
