// Many kernels include this without using it. What it declares on the card is not implemented, so a use fails to
// compile.
#pragma once
