#pragma once

#include "ascendc_api/high_level/matmul_config.h"
