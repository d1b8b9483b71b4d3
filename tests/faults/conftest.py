from tests.sampling.conftest import bench

__all__ = ["bench"]
