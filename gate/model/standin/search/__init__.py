"""Works out, from the model, what DataHub's search index and lineage service would answer.

No index is kept: each search reads the stored aspects. Start reading at `index.SearchIndex.search`.
It may import the model of the server, and the stand-in's `arguments` and `wire`.
"""
