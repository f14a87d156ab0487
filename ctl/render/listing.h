/* ctl/render/listing.h: has moved. */
#pragma once

#include "ctl/render/owner.h"
