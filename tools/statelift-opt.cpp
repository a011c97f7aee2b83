#include "Opt/Opt.h"

int main(int argc, char **argv) {
  return statelift::optMain(argc, argv, STATELIFT_VERSION);
}
