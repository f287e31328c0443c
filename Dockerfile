FROM python:3.11-slim AS build
RUN python -m venv /opt/routeproof
WORKDIR /source
COPY . .
RUN /opt/routeproof/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim
# A new volume takes its owner from the folder that it is mounted over.
RUN useradd --uid 10001 --no-create-home --home-dir /data routeproof \
    && install -d -o routeproof -g routeproof -m 700 /data /passwords
COPY --from=build /opt/routeproof /opt/routeproof
ENV PATH=/opt/routeproof/bin:$PATH ROUTEPROOF_HOME=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
EXPOSE 8000
CMD ["routeproof", "serve", "--host", "0.0.0.0"]
