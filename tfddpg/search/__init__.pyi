from .searching import Search as Search
