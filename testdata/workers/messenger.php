<?php

// A Symfony Messenger worker that takes a broker's URL and `php` or `json`, sends three orders, and works on them.
// It tries each twice, and fails until the working folder has a file `gateway-is-back`.

declare(strict_types=1);

namespace Shop;

use Psr\Container\ContainerInterface;
use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\Messenger\Bridge\Amqp\Transport\AmqpTransport;
use Symfony\Component\Messenger\Bridge\Amqp\Transport\Connection;
use Symfony\Component\Messenger\Envelope;
use Symfony\Component\Messenger\EventListener;
use Symfony\Component\Messenger\Handler\HandlersLocator;
use Symfony\Component\Messenger\MessageBus;
use Symfony\Component\Messenger\Middleware\HandleMessageMiddleware;
use Symfony\Component\Messenger\Retry\MultiplierRetryStrategy;
use Symfony\Component\Messenger\Transport\Serialization;
use Symfony\Component\Messenger\Worker;
use Symfony\Component\Serializer\Encoder\JsonEncoder;
use Symfony\Component\Serializer\Normalizer;
use Symfony\Component\Serializer\Serializer;

foreach (['Messenger', 'Messenger/Bridge/Amqp', 'EventDispatcher', 'Serializer', 'PropertyAccess', 'ErrorHandler'] as $part) {
    require_once "Symfony/Component/$part/autoload.php";
}
require_once 'Psr/Container/autoload.php';

final class Charge
{
    public function __construct(public int $order)
    {
    }
}

final class ForEveryTransport implements ContainerInterface
{
    public function __construct(private object $service)
    {
    }

    public function get(string $id): object
    {
        return $this->service;
    }

    public function has(string $id): bool
    {
        return true;
    }
}

function charge(Charge $charge): void
{
    if (!file_exists('gateway-is-back')) {
        throw new \RuntimeException("no answer for order $charge->order");
    }
    file_put_contents('charged', "$charge->order\n", FILE_APPEND);
}

/** The second has the normalizers that the framework gives it. */
function serializer(string $format): Serialization\SerializerInterface
{
    if ($format === 'php') {
        return new Serialization\PhpSerializer();
    }
    $normalizers = [
        new Serialization\Normalizer\FlattenExceptionNormalizer(),
        new Normalizer\DateTimeNormalizer(),
        new Normalizer\ArrayDenormalizer(),
        new Normalizer\ObjectNormalizer(),
    ];
    return new Serialization\Serializer(new Serializer($normalizers, [new JsonEncoder()]));
}

[, $url, $format] = $argv;
$billing = new AmqpTransport(Connection::fromDsn("$url/billing"), serializer($format));
$failed = new AmqpTransport(Connection::fromDsn("$url/billing.dead"), serializer($format));
foreach (range(0, 2) as $order) {
    $billing->send(new Envelope(new Charge($order)));
}

$events = new EventDispatcher();
$retries = new ForEveryTransport(new MultiplierRetryStrategy(1, 10));
$events->addSubscriber(new EventListener\AddErrorDetailsStampListener());
$events->addSubscriber(new EventListener\SendFailedMessageForRetryListener(new ForEveryTransport($billing), $retries));
$events->addSubscriber(new EventListener\SendFailedMessageToFailureTransportListener(new ForEveryTransport($failed)));
$bus = new MessageBus([new HandleMessageMiddleware(new HandlersLocator([Charge::class => [charge(...)]]))]);
(new Worker(['async' => $billing], $bus, $events))->run(['sleep' => 50_000]);
