# What the tests of packaging say. They keep a command's output in `log`, in the current folder.
fail() { echo "FAILED: $*" >&2; exit 1; }
quietly() { "$@" >log 2>&1 || { cat log >&2; fail "$*"; }; }
prints() { local text=$1; shift; quietly "$@"; grep -qF -- "$text" log || { cat log >&2; fail "no '$text' from $*"; }; }
not() { ! "$@"; }
