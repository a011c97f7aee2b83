// The C++ API. This header is installed, with those that it leads to. Of the
// functions outside classes, only those that are inline or marked STATELIFT_API
// are offered: the rest are the library's own, and do not link.
#pragma once

#include "statelift/Model.h"
