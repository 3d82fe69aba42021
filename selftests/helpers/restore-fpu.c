// SPDX-License-Identifier: GPL-2.0
/* Restores the FPU's state for ever. */
#include <fenv.h>

int main(void)
{
	while (!fesetenv(FE_DFL_ENV))
		;
	return 1;
}
