/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TSYNC_CLI_STAGING_H
#define TSYNC_CLI_STAGING_H

/* From here on, a signal that ends the command leaves no staged file behind. */
void cli_clean_up_on_signal(void);

#endif
