# SPDX-License-Identifier: GPL-2.0
# UNTESTED: no Yocto build has run these recipes.
#
# They build the tree that they are in. Add this directory's *.bb to a layer's BBFILES.
LICENSE = "GPL-2.0-only"
LIC_FILES_CHKSUM = "file://COPYING;md5=b234ee4d69f5fce4486a80fdaf4a4263"
COMPATIBLE_HOST = "(x86_64|aarch64|arm).*-linux"

TSYNC_TOP := "${@os.path.realpath(d.expand('${THISDIR}/../..'))}"
SRC_URI = "git://${TSYNC_TOP};protocol=file;branch=main"
SRCREV = "${AUTOREV}"
PV = "0+git"
S = "${WORKDIR}/git"
