# Prints the values of TENSORCORE_ISA that this machine can run.
instruction_sets() {
  echo portable
  [ "$(uname -m)" != aarch64 ] || echo neon
  ! grep -qw avx2 /proc/cpuinfo || echo avx2
  ! grep -qw avx512vl /proc/cpuinfo || echo avx512
}
