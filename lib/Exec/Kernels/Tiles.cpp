#include "Exec/Kernels/Tiles.h"

#include "Exec/Kernels/Tiling.h"

namespace statelift::exec {

template <typename T>
TileKernel<T> TileKernel<T>::forHost(bool isLanewise) {
  TileKernel kernel;
  withRegisters([&]<typename Registers>(Registers) {
    kernel.width = Tiling<PlainProducts<T, false>, Registers>::kWidth;
  });
  // Each height costs code, so only the most used kernel has many.
  if (isLanewise)
    kernel.run = runTiles<PlainProducts<T, true>, kTileRows, 4>;
  else if constexpr (std::is_same_v<T, float>)
    kernel.run = runTiles<PlainProducts<T, false>, kTileRows, 5, 4, 2, 1>;
  else
    kernel.run = runTiles<PlainProducts<T, false>, kTileRows, 4>;
  return kernel;
}

template struct TileKernel<float>;
template struct TileKernel<double>;

} // namespace statelift::exec
