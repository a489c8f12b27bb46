# coord, coord-agent and pytest. From the top of the repository:
#   docker build -f docker/Dockerfile -t coord .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
ARG CMAKE_ARGS
ARG CMAKE_BUILD_PARALLEL_LEVEL
COPY . /src
RUN apt-get update -qq && apt-get install -qq --no-install-recommends dpkg-dev file \
    && /src/dev build && cd /src/build && cpack && mv coord_*.deb /coord.deb

FROM ${BASE}
COPY --from=build /coord.deb /tmp/
RUN apt-get update -qq && apt-get install -qq --no-install-recommends /tmp/coord.deb git python3-pytest \
    && rm -rf /tmp/coord.deb /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 coord
USER 1000
WORKDIR /home/coord
ENTRYPOINT ["coord-agent"]
