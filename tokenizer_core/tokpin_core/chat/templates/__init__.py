"""Chat templates: Jinja programs that come with a tokenizer, and are trusted no more than any download.

    prompt -> renderers ==(a socket)==> renderer -> rendering -> shapes, tracing -> environment, traced

Only the renderer process imports Jinja.
"""
