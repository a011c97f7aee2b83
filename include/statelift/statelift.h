// The C++ API.
#pragma once

#include "statelift/Model.h"
