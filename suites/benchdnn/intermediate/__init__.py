"""The dialect of oneDNN 1.0 to 3.1.

A case keeps its spelling, which a benchdnn of that time needs. It is translated only when it is lowered.
"""
