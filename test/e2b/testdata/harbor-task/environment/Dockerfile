FROM registry.example.com/python:lab
RUN pip install hoofbeat
WORKDIR /app
COPY count .
