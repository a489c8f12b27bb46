# Adds coord to your own ROCm, CUDA or manylinux image. After packaging/make-tarball:
#   docker build -f docker/agent.Dockerfile --build-arg BASE=rocm/pytorch -t my-tests build-portable
ARG BASE
FROM ${BASE}
ADD coord-*-linux-*.tar.gz /opt/
ENV PATH=${PATH}:/opt/coord/bin
ENTRYPOINT ["/opt/coord/bin/coord-agent"]
