# A library for each, so that each parser's headers stay with it.
hlx_add_subdirectories()
