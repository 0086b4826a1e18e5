#include "ops/tensor.h"

namespace lockstep {

Tensor to_device(const Tensor& host, at::Device device) {
  if (device.is_cpu()) return host;
  // LibTorch keeps the pinned block from reuse until the device has read it. An empty tensor has none to pin.
  return (host.numel() > 0 ? host.pin_memory() : host).to(device, /*non_blocking=*/true);
}

}  // namespace lockstep
