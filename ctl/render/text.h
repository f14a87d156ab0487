/* ctl/render/text.h: has moved. */
#pragma once

#include "ctl/cli/text.h"
