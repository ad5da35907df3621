// fmt's out-of-line half, compiled once, so that the library needs no libfmt at run time.
#include <fmt/format-inl.h>
