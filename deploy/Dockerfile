# docker build --file deploy/Dockerfile --tag setnet .
# One image is the coordinator, a CPU worker and the command line. See docs/cluster.md.
ARG BASE=node:26-bookworm-slim

FROM ${BASE} AS build
WORKDIR /opt/setnet
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN node scripts/build.js && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM ${BASE}
RUN apt-get update \
  && apt-get install --yes --no-install-recommends libopenblas0 \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/setnet
COPY --from=build /opt/setnet/package.json ./
COPY --from=build /opt/setnet/node_modules node_modules
COPY --from=build /opt/setnet/dist dist
COPY --from=build /opt/setnet/examples examples
RUN ln -s /opt/setnet/dist/cli/main.js /usr/local/bin/setnet && install -d -o 1000 -g 1000 /data

# A numeric UID, which Kubernetes' runAsNonRoot requires.
USER 1000:1000
WORKDIR /data
VOLUME /data
# SETNET_NO_LINK keeps the join link's token out of the container's log.
ENV SETNET_OUT=/data/cluster XDG_CACHE_HOME=/data/cache SETNET_HOST=0.0.0.0 SETNET_PORT=7070 SETNET_NO_LINK=1
EXPOSE 7070
ENTRYPOINT ["setnet"]
CMD ["coordinator"]
