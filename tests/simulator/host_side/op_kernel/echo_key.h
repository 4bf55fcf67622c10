#pragma once

#include "ascendc/host_api/tiling/template_argument.h"

// As in operators whose dtypes depend on the chip, the host sees only some of them.
#ifdef __CCE_AICORE__
#define ECHO_TYPES ge::DT_FLOAT16, ge::DT_FLOAT
#else
#define ECHO_TYPES ge::DT_FLOAT16
#endif

ASCENDC_TPL_ARGS_DECL(Echo, ASCENDC_TPL_DATATYPE_DECL(T, ECHO_TYPES),
                      ASCENDC_TPL_UINT_DECL(kGain, ASCENDC_TPL_4_BW, ASCENDC_TPL_UI_MIX, 1, 3, 5, 40),
                      ASCENDC_TPL_BOOL_DECL(kHasBias, 0, 1));

ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_DATATYPE_SEL(T, ECHO_TYPES),
                                     ASCENDC_TPL_UINT_SEL(kGain, ASCENDC_TPL_UI_LIST, 4, 40),
                                     ASCENDC_TPL_BOOL_SEL(kHasBias, 0, 1)));
