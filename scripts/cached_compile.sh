#!/usr/bin/env bash
# Runs a compiler through ccache, so that all checkouts and build folders share their objects.
# Usage: cached_compile.sh CHECKOUT COMPILER ARGUMENT...
export CCACHE_BASEDIR="$1"
shift
# ccache makes most paths relative, but not the one that CMake gives for a precompiled header.
set -- "${@/#"$PWD"\//}"

# A precompiled header holds the paths of its own checkout, so it is never cached. Nor are its bytes
# hashed: ccache takes an empty checksum file in their place, and learns of the headers within it
# from the list of dependencies that the compiler writes for each file that uses it.
case " $* " in
*" -emit-pch "*)
  for argument; do
    case $argument in *.pch) : >"$argument.sum" ;; esac
  done
  exec "$@"
  ;;
esac
export CCACHE_PCH_EXTSUM=1 CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros
exec ccache "$@"
