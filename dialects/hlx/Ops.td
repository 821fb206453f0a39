include "dialects/hlx/Structure.td"
include "dialects/hlx/Primitives.td"
include "dialects/hlx/Composites.td"
include "dialects/hlx/Products.td"
